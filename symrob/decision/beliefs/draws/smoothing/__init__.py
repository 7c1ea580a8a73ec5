"""The mean of a response given some columns of the draws, with no form assumed."""
