from .search_baseline import *  # noqa: F403
