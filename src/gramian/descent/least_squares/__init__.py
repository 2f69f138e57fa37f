"""Squared and Huber loss on standardised columns, and the statistics that spare them passes."""
