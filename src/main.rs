#![cfg_attr(not(any(test, target_env = "musl")), no_main)]

askfirst::entry_point!(askfirst::cli::main);
