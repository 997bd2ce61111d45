"""The people who use the console: invitations, passkeys and sessions."""
