from .pipeline import run_adept as run_adept
from .recut import Recutter as Recutter
from .spots import Features as Features
from .spots import estimate_cost as estimate_cost
