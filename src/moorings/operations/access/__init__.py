"""The access that an inventory's runs need. `init --ci` grants it, and `doctor` tries it."""
