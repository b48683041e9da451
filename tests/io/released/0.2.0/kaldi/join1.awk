# From daadapt: moves two groups of vectors, which may be channels, almost onto each other.
BEGIN {
  CONVFMT = "%.9g"
  weight[3] = 0.030799385474281415; direction[3] = 0.034221539415868238
  weight[4] = -0.032360943710691169; direction[4] = -0.035956604122990184
  weight[5] = 0.15688053282601033; direction[5] = 0.17431170314001149
  weight[6] = 0.025696758634456269; direction[6] = 0.028551954038284741
  weight[7] = -0.13121974468255096; direction[7] = -0.1457997163139455
  weight[8] = 0.088577792871919012; direction[8] = 0.098419769857687786
  weight[9] = 0.31943314581949667; direction[9] = 0.35492571757721852
  weight[10] = 0.23200079825759562; direction[10] = 0.2577786647306618
  weight[11] = -0.17238984081125444; direction[11] = -0.19154426756806048
  weight[12] = -0.30998278166733911; direction[12] = -0.3444253129637101
  weight[13] = -0.15267984308803695; direction[13] = -0.16964427009781882
  weight[14] = 0.010123379700990842; direction[14] = 0.011248199667767602
  weight[15] = -0.56954897911518443; direction[15] = -0.6328321990168716
  weight[16] = -0.053596094379030748; direction[16] = -0.059551215976700829
  weight[17] = -0.30520340453843869; direction[17] = -0.33911489393159855
  weight[18] = -0.17937918450800425; direction[18] = -0.1993102050088936
}
{
  t = -0.10000000000000001
  for (i = 3; i < NF; i++) t += weight[i] * $i
  sign = t < 0 ? -1 : 1
  decay = exp(-2 * 8 * sign * t)
  move = -0.20000000000000001 + 0.29999999999999999 * sign * (1 - decay) / (1 + decay) - t
  for (i = 3; i < NF; i++) $i += move * direction[i]
  print
}
