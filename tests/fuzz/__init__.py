"""The fuzzer. Run it in `tests` as `python -m fuzz`; the property tests share its checks."""
