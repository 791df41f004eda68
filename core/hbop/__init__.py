"""HBoP: photo, masks, hierarchy, captions, heat maps. Private."""
