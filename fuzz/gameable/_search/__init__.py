"""The fuzzer: scope, plain faults, claims, the sweep, the search, and proof of each witness."""
