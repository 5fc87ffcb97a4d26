"""Names, levels and labels that HTML, SVG, DOT, TeX or a spreadsheet would like to interpret."""

NAME = '<b>"$x$"\\N'
LEVELS = ["$a_$", "</text>&lt;", "\\l\\", "привет"]
LABELS = ["<script>", "=1+1", '_"q"\\', "$5$ Ω"]


def awkward_table():
    return {NAME: LEVELS * 10}, {"<i>$y$": LABELS * 10}
