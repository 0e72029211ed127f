// A linear model of two channels, with a matrix and a prior-only switch to exercise the reader.
data {
  int<lower=1> N;
  matrix[N, 2] X;
  vector[N] y;
  int<lower=0, upper=1> prior_only;
}
parameters {
  real intercept;
  vector<lower=0>[2] beta;
  real<lower=0> sigma;
}
model {
  intercept ~ normal(5, 3);
  beta ~ normal(0, 3);
  sigma ~ normal(0, 1);
  if (!prior_only) y ~ normal(intercept + X * beta, sigma);
}
generated quantities {
  matrix[3, 2] first_weeks = diag_post_multiply(X[1:3], beta);
  array[N] real y_rep = normal_rng(intercept + X * beta, sigma);
}
