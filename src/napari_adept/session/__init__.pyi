from . import biology as biology
from . import figure as figure
from . import study as study
from .opening import open_paths as open_paths
from .opening import open_session as open_session
from .opening import open_with_sections as open_with_sections
