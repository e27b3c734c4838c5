from montereport import *  # noqa: F403
