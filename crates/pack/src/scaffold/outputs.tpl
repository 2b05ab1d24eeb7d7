Find its address with: yurta job status [[ template "job_name" . ]]
