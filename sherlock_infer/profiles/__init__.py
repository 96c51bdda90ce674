"""What differs between models, as data. The TOML files here hold the only copy of each prompt."""

from sherlock_infer.profiles.files import PROFILE_FILE, find_profile, load_profile, save_profile
from sherlock_infer.profiles.schema import Policy, Profile

__all__ = ["PROFILE_FILE", "Policy", "Profile", "find_profile", "load_profile", "save_profile"]
