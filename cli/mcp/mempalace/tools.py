"""The toolkit, with what each tool may do to the store."""

from cli.mcp.mempalace import diaries, drawers, facts, overview, searching, sources, tunnels
from cli.mcp.mempalace.texts import PROTOCOL
from cli.mcp.toolkit import Toolkit

MEMPALACE = Toolkit(PROTOCOL, prefix="mempalace_", errors_as_results=True)

for reading in (
    overview.status,
    overview.list_wings,
    overview.list_rooms,
    overview.get_taxonomy,
    overview.get_aaak_spec,
    overview.memories_filed_away,
    overview.reconnect,
    searching.search,
    searching.check_duplicate,
    drawers.get_drawer,
    drawers.get_drawers,
    drawers.list_drawers,
    facts.kg_query,
    facts.kg_timeline,
    facts.kg_stats,
    tunnels.traverse,
    tunnels.find_tunnels,
    tunnels.graph_stats,
    tunnels.list_tunnels,
    tunnels.follow_tunnels,
    diaries.diary_read,
):
    MEMPALACE.tool("read")(reading)

for adding in (
    drawers.add_drawer,
    facts.kg_add,
    tunnels.create_tunnel,
    diaries.diary_write,
    diaries.checkpoint,
    sources.mine,
    overview.hook_settings,
):
    MEMPALACE.tool("write")(adding)

for ending in (
    drawers.update_drawer,
    drawers.delete_drawer,
    drawers.delete_drawers,
    facts.kg_invalidate,
    facts.kg_supersede,
    tunnels.delete_tunnel,
    sources.delete_by_source,
    sources.sync,
):
    MEMPALACE.tool("destructive")(ending)
