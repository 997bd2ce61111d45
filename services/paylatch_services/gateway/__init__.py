"""The HTTP gateway. It translates requests into commands, and reads the views."""
