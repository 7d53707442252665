# RoCEv2 kept lossless by PFC alone, for hosts that have no congestion control.
# Nothing slows a sender but a pause, and a pause stops every flow of the class on that link.
profile: roce
classes:
  roce:
    ecn: off                  # nobody would answer the marks
