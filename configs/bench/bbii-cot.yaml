# The chain-of-thought comparison on three BBII tasks. The paper reports no such figures: its own
# are for MultiArith and GSM8K. The answer trigger names each task's labels:
#   navigate               "\nTherefore, the answer (True or False) is"
#   sports_understanding   "\nTherefore, the answer (plausible or implausible) is"
#   implicatures           "\nTherefore, the answer (yes or no) is"
suite: cot
preset: quick
model: hf:HuggingFaceTB/SmolLM2-360M-Instruct
tasks: [navigate, sports_understanding, implicatures]
