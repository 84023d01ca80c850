/** Starts the name of the variable that tells which command a process came from. */
export const JOB_MARK = 'SANDPORCH_JOB_';
