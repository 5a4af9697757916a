"""The commands that examine drivers, devices and the compile cache."""
