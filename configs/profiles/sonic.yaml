profile: roce
