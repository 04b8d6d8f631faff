"""What is particular to the two articles of 2017 whose results this project reproduces."""
