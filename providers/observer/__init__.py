"""The observer, which stands between an application and its models, and reads each call."""
