"""Editing transactions so that sensitive rules can't be mined from them."""
