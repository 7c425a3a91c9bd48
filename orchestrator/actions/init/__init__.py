"""Writing a first sweep file: from a pahcer configuration, an AtCoder tools folder, or a template."""
