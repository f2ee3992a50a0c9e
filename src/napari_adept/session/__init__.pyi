from .opening import open_paths as open_paths
from .opening import open_session as open_session
