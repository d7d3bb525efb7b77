"""The search: order the items, build the GUO-ILs, plan the subtrees, walk them, and merge the patterns."""
