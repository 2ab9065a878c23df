"""User data: check what the user wrote, and merge an SSH key and identity labels into it.

Karpenter replaces every node of a class whose user data changes by one byte. The text generated here, with its order,
spacing and comments, is therefore part of the public contract, and no library's serialiser writes it.
"""

from nodeclass_provider.userdata.build import build_launch_user_data, build_user_data
from nodeclass_provider.userdata.cluster import ClusterBootstrap
from nodeclass_provider.userdata.custom import check_custom
from nodeclass_provider.userdata.labels import label_key_problem
from nodeclass_provider.userdata.operating_system import check_additions, system_of
from nodeclass_provider.userdata.request import Additions, UserData

__all__ = [
    "Additions",
    "ClusterBootstrap",
    "UserData",
    "build_launch_user_data",
    "build_user_data",
    "check_additions",
    "check_custom",
    "label_key_problem",
    "system_of",
]
