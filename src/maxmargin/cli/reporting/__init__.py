"""The parts of the page that `maxmargin report` writes."""
