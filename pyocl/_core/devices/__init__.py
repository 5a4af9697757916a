"""Discovery, platforms, devices, contexts and the faults of drivers."""
