from .logs import Log as Log
from .logs import ReadOptions as ReadOptions
from .logs import read_log as read_log
from .plants import Fault as Fault
from .plants import Plant as Plant
from .plants import open_plant as open_plant
from .plants import simulate as simulate
