"""Helpers that any layer may use, and that know nothing of inventories or clouds."""
