"""Common given names that are not also everyday words, places or well-known software."""

_NAMES = """
Aaron Abdul Abigail Adam Aditya Adrian Ahmad Ahmed Aiden Aisha Akira Alan Albert Alejandro Alex
Alexander Alexandra Alexei Ali Alice Alicia Alison Amanda Amelia Amir Amit Amy Ana Ananya Anders
Andre Andrea Andreas Andrei Andrew Andy Angela Anil Anita Anjali Ann Anna Anne Annie Anthony Anton
Antonio Arjun Arthur Ashley Astrid Audrey Ava Barbara Beatriz Becky Ben Benjamin Beth Betty Bob
Brad Brandon Brenda Brian Bruce Bruno Bryan Caleb Calvin Camila Carl Carla Carlos Carmen Carol
Caroline Catherine Charles Charlie Chen Chiara Chloe Chris Christina Christine Christopher Cindy
Claire Clara Claudia Colin Connor Craig Cynthia Dan Dana Daniel Daniela Danielle Danny Dave David
Debbie Deborah Deepak Denise Dennis Derek Diana Diane Diego Dmitri Donald Donna Doug Dylan Eduardo
Edward Elena Eli Elias Elijah Elizabeth Ella Ellen Emil Emily Emma Eric Erica Erik Erin Ethan Eva
Evan Evelyn Farah Fatima Felipe Felix Fernando Fiona Francesca Francesco Fred Freya Gabriel
Gabriela Gary George Gina Giovanni Giulia Greg Gregory Hana Hannah Hans Harry Hassan Heather Helen
Henrik Henry Hiro Hiroshi Hussein Ian Ibrahim Igor Imran Ines Ingrid Irene Irina Isaac Isabel
Isabella Ivan Jack Jackie Jacob Jake Jamal James Jamie Jane Janet Jared Jason Javier Jeff Jeffrey
Jen Jennifer Jenny Jeremy Jerry Jesse Jessica Jill Jim Jimmy Joan Joanna Joe Joel Johan John Johnny
Jon Jonas Jonathan Jorge Jose Joseph Josh Joshua José Juan Judith Judy Julian Julie Justin Kai
Karen Karim Karl Kate Katherine Kathy Katie Keith Kelly Ken Kenji Kenneth Kevin Kim Kofi Kwame Kyle
Lars Larry Laura Lauren Layla Leah Leila Lena Leo Leon Liam Linda Lisa Liz Logan Louis Louise Luca
Lucas Lucia Lucy Luis Lukas Luke Maja Manuel Marco Marcus Margaret Maria Marie Mario Marta Martha
Martin Mary María Mateo Matt Matteo Matthew Maya Meera Megan Mehmet Mei Melanie Melissa Mia Michael
Michelle Miguel Mike Mina Mira Miriam Mohamed Mohammed Molly Monica Muhammad Mustafa Nadia Nancy
Naomi Natalia Natalie Natasha Nate Nathan Neha Neil Nicholas Nick Nicolas Nicole Nikhil Nina Noah
Noor Nora Olga Oliver Olivia Omar Owen Pablo Pamela Patricia Patrick Paul Paula Pavel Pedro Pete
Peter Petra Phil Philip Pierre Pooja Priya Rachel Rafael Rahul Raj Rajesh Ravi Rebecca Ricardo
Richard Rick Riley Rita Rob Robert Roberto Roger Rohan Ron Rosa Ruth Ryan Sakura Sally Sam Samantha
Samir Samuel Sandra Sanjay Sara Sarah Sasha Scott Sean Sebastian Sergei Sergio Sharon Simon Sofia
Sonia Sophia Sophie Soren Stefan Stephanie Stephen Steve Steven Susan Sven Takeshi Tanya Tara Tariq
Ted Teresa Theo Thomas Tim Timothy Tina Toby Todd Tom Tomas Tommy Tony Tyler Valentina Vanessa Vera
Veronica Victor Vikram Vincent Vladimir Walter Wei Wendy William Xavier Yara Yasmin Yuki Yuri Yusuf
Zach Zainab Zoe
"""

GIVEN_NAMES = frozenset(_NAMES.split())
