"""Speed and memory of maxmargin as ratios to its peers. See docs/performance.md."""
