"""The base classes and the parts that several screens use."""
