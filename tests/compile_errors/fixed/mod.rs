//! The corrected twin of each program in `mistakes`. That they compile is the test.
#![allow(dead_code, reason = "they need GPUs to run")]

mod auto_with_cpu;
mod batch_left_behind;
mod chain_of_operators;
mod concat_across_devices;
mod cpu_tensor_in_generic_code;
mod dropped_move;
mod f32_on_the_left;
mod float_labels;
mod float_mask;
mod formula_across_devices;
mod fraction_with_integers;
mod image_left_behind;
mod indices_left_behind;
mod labels_left_behind;
mod list_of_parameters;
mod map_across_devices;
mod map_of_layers;
mod mixed_element_types;
mod optimizer_in_generic_code;
mod optimizer_on_another_device;
mod original_used_after_move;
mod own_forward;
mod parameter_left_behind;
mod path_of_another_device;
mod slice_of_gpu_memory;
mod softmax_of_integers;
mod state_on_another_device;
mod sum_of_products;
mod transfer_in_resident_function;
mod two_gpus;
