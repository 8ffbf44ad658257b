"""Times Moorings beside OpenTofu, on one emulator and with one provider binary."""
