from .lloyd_baseline import *  # noqa: F403
