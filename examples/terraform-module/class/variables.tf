# The parent module describes these.
variable "name" { type = string }
variable "settings" { type = any }
variable "defaults" { type = any }
variable "pin" { type = any }
variable "require_pin" { type = bool }
variable "unused_pins" { type = list(string) }
variable "manifest_dir" { type = string }
variable "apply_to_cluster" { type = bool }
variable "force_conflicts" { type = bool }
variable "show_values" { type = bool }
