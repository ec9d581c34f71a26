"""The public API. Each topic's methods stand in a module of their own."""

from mnemolog.activity import ActivityMethods
from mnemolog.diaries import DiaryMethods
from mnemolog.facts import FactMethods
from mnemolog.mining import MiningMethods
from mnemolog.notes import NoteMethods
from mnemolog.organising import OrganisingMethods
from mnemolog.provenance import ProvenanceMethods
from mnemolog.replay import ReplayMethods
from mnemolog.safety import SafetyMethods
from mnemolog.searching import SearchMethods
from mnemolog.sql import SqlMethods
from mnemolog.stack import StackMethods
from mnemolog.status import StatusMethods
from mnemolog.syncing import SyncMethods
from mnemolog.transfer import TransferMethods
from mnemolog.tunnels import TunnelMethods


class Memory(
    ActivityMethods,
    DiaryMethods,
    FactMethods,
    MiningMethods,
    NoteMethods,
    OrganisingMethods,
    ProvenanceMethods,
    ReplayMethods,
    SafetyMethods,
    SearchMethods,
    SqlMethods,
    StackMethods,
    StatusMethods,
    SyncMethods,
    TransferMethods,
    TunnelMethods,
):
    """A store. Any number of processes and threads may use it at once."""
