from .logs import Log as Log
from .logs import ReadOptions as ReadOptions
from .logs import read_log as read_log
