"""One tree as text, rules, DOT or SVG. It needs only numpy."""
