"""How `--help` lists a command's options: in groups, with the common ones first."""

import click

# An option that is in no group is the command's own, and comes before them all.
GROUPS = {
    "Output": "output report details long count max-patterns resume",
    "Columns": "transaction item name utility quantity price no-values customer time products join",
    "Which data": "where focus level per window min-segment min-basket-items",
    "Narrowing the result": (
        "include exclude antecedent consequent antecedent-in consequent-in max-consequent min-customers min-lift "
        "min-adjusted-lift min-improvement closed maximal representative max-overlap max-repeats"
    ),
    "Cleaning": "returns duplicates negative skip-invalid",
    "File format": "format ignore item-separator no-header separator decimal encoding date-format timezone sheet",
    "Where it runs": "threads workers scheduler memory scratch",
    "Other": "config help",
}
_FEW = 12  # options, which need no groups


def format_options(command: click.Command, context: click.Context, formatter: click.HelpFormatter) -> None:
    records = {
        max(option.opts, key=len)[2:]: record
        for option in command.get_params(context)
        if isinstance(option, click.Option) and (record := option.get_help_record(context))
    }
    width = max(len(usage) for usage, _ in records.values())  # the groups line up
    groups = {
        title: [records.pop(flag) for flag in flags.split() if flag in records]
        for title, flags in (GROUPS if len(records) > _FEW else {}).items()
    }
    for title, rows in {"Options": list(records.values()), **groups}.items():
        if rows:
            with formatter.section(title):
                formatter.write_dl([(usage.ljust(width), text) for usage, text in rows])
