"""From frame scores to words and their times: Viterbi, dynamic time warping and graph search."""
