variable "job_name" {
  description = "The name of the job, if not that of the pack."
  type        = string
  default     = ""
}

variable "datacenters" {
  description = "Where the job may run."
  type        = list(string)
  default     = ["*"]
}

variable "count" {
  description = "How many copies to run."
  type        = number
  default     = 1
}

variable "message" {
  description = "What the page says."
  type        = string
  default     = "Hello"
}
