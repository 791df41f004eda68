"""MHCG: agents, the acceptance rule, the game and learning. Private."""
