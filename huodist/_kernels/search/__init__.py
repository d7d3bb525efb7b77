"""The GUO-ILs, and the walk over their prefixes."""
