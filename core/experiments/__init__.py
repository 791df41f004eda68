"""The papers' experiments. Private: `polycaption experiment` runs them."""
