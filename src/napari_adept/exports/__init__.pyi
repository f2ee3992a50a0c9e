from .folder import Contents as Contents
from .folder import export_steps as export_steps
from .panels import Scene as Scene
from .panels import compose as compose
