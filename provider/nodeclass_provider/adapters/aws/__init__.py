"""Calls AWS. This is the only code that uses boto3, which it imports on the first call."""
