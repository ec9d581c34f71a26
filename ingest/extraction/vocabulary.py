"""Words that tell a move between cities from a move between tools, and a job from a mood."""


def _words(listed: str) -> frozenset[str]:
    return frozenset(word.replace("_", " ") for word in listed.split())


PLACES = _words("""
africa america amsterdam argentina arizona asia athens atlanta austin australia austria bangalore
bangkok barcelona beijing belgium berlin boston brazil brooklyn brussels budapest cairo california
canada chicago chile china colorado copenhagen dallas delhi denmark denver detroit dubai dublin
edinburgh egypt england europe finland florida france germany greece hamburg hawaii helsinki
hong_kong houston india indonesia ireland israel istanbul italy japan kenya korea la lagos las_vegas
lisbon london los_angeles madrid manchester manhattan melbourne mexico miami milan montreal moscow
mumbai munich nairobi nashville netherlands new_york new_york_city new_zealand nigeria norway nyc
ohio oregon oslo paris philadelphia poland portland portugal prague rome russia san_diego
san_francisco scotland seattle seoul sf shanghai singapore spain stockholm sweden switzerland sydney
texas thailand tokyo toronto turkey uk us usa vancouver vienna vietnam warsaw washington zurich
""")

# Tools whose names people write in lower case, where a capital cannot vouch for them.
TOOLS = _words("""
ansible auth0 aws bun cargo clerk conda cypress deno django docker duckdb elasticsearch emacs
esbuild eslint fastapi flake8 flask gcp git github gitlab gradle graphql grpc heroku httpx
javascript jenkins jest jira kafka kubernetes maven memcached mongo mongodb mypy mysql neovim nginx
npm pandas pip playwright pnpm poetry polars postgres postgresql prettier pyright pytest python
rabbitmq react redis ruff rust sqlite stripe svelte terraform typescript unittest uv valkey vercel
vim vite vitest vue webpack yarn
""")

OCCUPATIONS = _words("""
accountant analyst architect artist attorney chef consultant coordinator dentist designer developer
director doctor economist editor electrician engineer journalist lawyer librarian manager marketer
mechanic musician nurse paramedic pharmacist photographer physician pilot plumber professor
programmer psychologist researcher scientist specialist student teacher technician therapist writer
""")

CALENDAR_WORDS = _words("""
monday tuesday wednesday thursday friday saturday sunday january february march april may june july
august september october november december q1 q2 q3 q4
""")
