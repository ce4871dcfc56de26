"""ADC, high-b DWI and Ktrans from the series that a scanner acquires."""
