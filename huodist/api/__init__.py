"""The public functions. Each checks its arguments, and then reads as the steps of its run."""

# In the order of `huodist --help`. Each but `demo` calls the public function of its name.
COMMANDS = (
    "bundles",
    "mine",
    "compare",
    "describe",
    "evaluate",
    "rules",
    "recommend",
    "match",
    "hide",
    "report",
    "convert",
    "generate",
    "demo",
)
