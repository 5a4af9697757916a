"""From source, SPIR-V or binaries to built programs: includes, diagnostics and the cache."""
