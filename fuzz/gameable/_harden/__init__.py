"""From findings to proven probes, and into the files."""
