"""The formats that users have stored, and the readers of their older versions."""
