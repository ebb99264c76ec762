def has_the_status(answer, case):
    return answer["status"] == case["reference"]["status"], f"It says {answer['status']}."
